#!/bin/bash
# The tasks with GNU tools and awk: gnu.sh TASK INPUT OUTPUT [MAPPER REDUCER]
set -euo pipefail
export LC_ALL=C
task=$1 input=$2 output=$3

# On a pipe, sort cannot size its buffer from the input and picks a small one.
sort_pipe() { sort --parallel=2 --buffer-size=1G; }

mkdir "$output"
case $task in
wordcount)
    tr -s ' ' '\n' <"$input" | sort_pipe | uniq -c | awk 'NF == 2 { print $2 "\t" $1 }'
    ;;
sessions)
    sort --parallel=2 "$input" | awk -F '\t' -v OFS='\t' '
        $1 != user { if (NR > 1) print user, sessions, clicks, first
                     user = $1; first = $3; sessions = clicks = last = 0 }
        { if ($2 - last > 1800) sessions++; last = $2; clicks++ }
        END { print user, sessions, clicks, first }'
    ;;
sort)
    sort --parallel=2 "$input"
    ;;
join)
    join -t $'\t' <(sort "$input/users") <(sort "$input/orders")
    ;;
streaming | cat)
    cat "$input" | eval "$4" | sort_pipe | eval "$5"
    ;;
esac >"$output/part-0"
