"""Each order with its user's name and city: a join of two CSV files.

python -m pymr run examples/join.py users=examples/data/shop/users.csv \
    orders=examples/data/shop/orders.csv
"""

import pymr
from pymr.formats import Csv


def users(offset, row):
    yield row["id"], ("user", row)


def orders(offset, row):
    yield row["user"], ("order", row)


def join(user_id, rows, context):
    # Values arrive in the order in which the job lists its inputs, so the user comes first.
    user = None
    for kind, row in rows:
        if kind == "user":
            user = row
        elif user is None:
            context.count("orders with no user")
        else:
            yield row["order"], (user["name"], user["city"], row["item"], row["price"])


job = pymr.Job(mapper={"users": users, "orders": orders}, reducer=join, input_format=Csv())
