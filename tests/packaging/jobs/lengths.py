import pymr

job = pymr.Job(
    mapper=lambda offset, line: [(line, len(line))], output_format=pymr.formats.Parquet()
)
