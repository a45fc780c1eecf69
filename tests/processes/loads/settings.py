APPEND = "{path: all.csv, if_exists: append}"
TYPED = "{num_header_lines: 1, fields: {id: integer, amount: integer}}"


def table(mode="append", name="copy"):
    keys = "" if mode in ("append", "overwrite") else ", keys: [id]"
    return f"{{connection: db, table: {name}, if_exists: {mode}{keys}}}"


def numbered(first, last):
    return " ".join(f"{number}:{number}" for number in range(first, last + 1))
