"""The tasks in DuckDB's SQL: the reference for what native code can do."""

import os
import sys

import duckdb

from benchmarks.programs.functions import FIRST_RANK, PAGERANK_ROUNDS, SESSION_GAP

PLAIN_TEXT = "delim '\t', quote '', escape '', header false"


def table(path: str, **columns: str) -> str:
    return (
        f"read_csv({path}, columns={columns}, delim='\t', quote='', escape='', header=false,"
        " auto_detect=false)"
    )


def wordcount() -> str:
    return f"""
        SELECT word, count(*)
        FROM (SELECT unnest(string_split(line, ' ')) AS word FROM {table("$source", line="text")})
        WHERE word <> '' GROUP BY word"""


def sessions() -> str:
    return f"""
        SELECT id, count(*) FILTER (time - last > {SESSION_GAP}), count(*),
               any_value(page) FILTER (last = 0)
        FROM (SELECT *, lag(time, 1, 0) OVER (PARTITION BY id ORDER BY time, page) AS last
              FROM {table("$source", id="text", time="int", page="text")})
        GROUP BY id"""


def sort() -> str:
    return f"SELECT * FROM {table('$source', key='text', value='text')} ORDER BY key"


def index() -> str:
    return """
        SELECT word, array_to_string(list_sort(list(name || ':' || times)), ';')
        FROM (SELECT word, name, count(*) AS times
              FROM (SELECT parse_filename(filename) AS name,
                           unnest(string_split(replace(content, chr(10), ' '), ' ')) AS word
                    FROM read_text($source || '/*'))
              WHERE word <> '' GROUP BY word, name)
        GROUP BY word"""


def join() -> str:
    users = table("$source || '/users'", id="text", name="text", city="text")
    orders = table("$source || '/orders'", id="text", item="text", cents="int")
    return f"SELECT * FROM {users} AS users JOIN {orders} AS orders USING (id)"


def pagerank() -> str:
    rounds = "".join(
        f""", ranks{done + 1} AS MATERIALIZED (
            SELECT page, (15 * {FIRST_RANK} + 85 * coalesce(total, 0)) // 100 AS rank
            FROM pages LEFT JOIN (
                SELECT target AS page, sum(rank // degree)::bigint AS total
                FROM links JOIN ranks{done} USING (page) GROUP BY target) USING (page))"""
        for done in range(PAGERANK_ROUNDS)
    )
    return f"""
        WITH pages AS MATERIALIZED (
            SELECT page, string_split(targets, ' ') AS targets
            FROM {table("$source", page="text", targets="text")}),
        links AS MATERIALIZED (
            SELECT page, len(targets) AS degree, unnest(targets) AS target FROM pages),
        ranks0 AS (SELECT page, {FIRST_RANK} AS rank FROM pages) {rounds}
        SELECT * FROM ranks{PAGERANK_ROUNDS}"""


if __name__ == "__main__":
    task, source, output = sys.argv[1:]
    os.mkdir(output)
    database = duckdb.connect(config={"threads": 2, "preserve_insertion_order": task == "sort"})
    database.execute(
        f"COPY ({globals()[task]()}) TO $part ({PLAIN_TEXT})",
        {"source": source, "part": f"{output}/part-0"},
    )
