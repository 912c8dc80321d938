from pymr.cli import main

main()
