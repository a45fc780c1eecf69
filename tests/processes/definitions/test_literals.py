"""What moves into secrets, and that filling them in gives the same text again."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exports.common.errors import SettingError
from exports.databases.connection_strings import parse
from processes.definitions.connection_strings import check_syntax, filled
from processes.definitions.secrets.literals import with_references
from processes.macros.secrets import map_texts, replace_references


def moved(key, written):
    """Gives the value with <> around each secret, and checks that a second pass finds nothing."""
    values = []

    def keep(label, value):
        values.append(value)
        return str(len(values) - 1)

    stored = with_references({key: written}, keep)
    assert with_references(stored, None) == stored
    if key == "odbc" and "${" not in written:
        assert filled(stored[key], lambda name: values[int(name)]) == (written, "")

    def shown(name):
        return f"<{values[int(name)]}>" if name.isdigit() else f"${{secrets.{name}}}"

    return map_texts(stored[key], lambda text: replace_references(text, shown))


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("webhook", "https://chat.example.com/<services/T1/B2/xyz>"),
        ("webhook", "https://example.com:8443?<sig=abc&v=2>"),
        ("webhook", "https://example.com/"),
        ("webhook", "https://example.com/<runs>/${run.id}/&[yyyy]-&[mm]?<code=abc&file=>${item.name}"),
        ("webhook", "https://example.com/${secrets.own}"),
        ("webhook", "${secrets.own}"),
        ("headers", {"Authorization": "Bearer <abc>", "X-Run": "${run.id}", "X-Any": "<b>", "Accept": "text/plain"}),
        ("command", ["up", "--token", "<abc def>", "--api-key=<a b>", "/password:<c>", "PGPASSWORD=<d>", "--to", "x"]),
        ("command", ["up", "--token-file", "t.txt", "--no-password", "db", "--password", "--verbose", "--key=2,2"]),
        ("command", ["curl", "-H", "Authorization: Bearer <abc>", "https://me:<pw>@example.com/?token=<t>&a=1"]),
        ("command", ["sh", "-c", "TOKEN=<abc> ./up.sh --secret '<d e>' --token $OTHER"]),
        ("command", ["up", "--token=<a->${run.id}", "--key", "<9f3Kx2pQ>", "--key", "OrderID"]),
        ("data", {"apiKey": "<a>", "credentials": {"user": "<b>"}, "rows": [{"client_secret": "<c>"}], "to": "all"}),
        ("data", {"max_tokens": "100", "pin": 1234, "key": "order_id", "dsn": "DSN=a;PWD=<b>"}),
        ("odbc", "Driver={A B};Server=db;Port=1;Token=<abc==>;ClientSecret={<a;b>};PRIV_KEY_FILE_PWD=<1234>;Lines=1;"),
        ("odbc", "DSN=a;\n  NeverHeardOf = <x y>;\n  sslpassword=<z>"),
        ("odbc", "Driver=PG;pqopt={sslmode=require password=<'a b'> sslpassword=<c>}"),
        ("odbc", "Driver=Oracle;DBQ=<scott/tiger@db>;UID=<scott/tiger>"),
        ("odbc", "Driver=MS;Server=tcp:db,1433;UID=me@db;Encrypt=yes"),
        ("odbc", "Driver=A;Token={${secrets.own}};PWD=${secrets.own}"),
        # Saving refuses these, but they may be stored.
        ("odbc", "Driver=A;Server=db;<tail>"),
        ("odbc", "<host=db password=abc>"),
        ("odbc", "<Driver=A\nServer=db\nPWD=abc>"),
        ("odbc", "<jdbc:postgresql://db/dw?user=me&password=abc>"),
        ("options", {"security.protocol": "SSL", "ssl.key.location": "/k.pem", "ssl.key.password": "<1234>"}),
        ("options", {"sasl.oauthbearer.client.secret": "<a>", "sasl.oauthbearer.config": "<b=c>", "retries": "3"}),
    ],
)
def test_only_literal_secrets_move(key, expected):
    written = map_texts(expected, lambda text: text.replace("<", "").replace(">", ""))

    assert moved(key, written) == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["Token", "Server", "=", "=", ";", "{", "}", "}}", " ", "\n", "a", "("]), max_size=12))
def test_any_stored_connection_string_is_the_same_when_it_is_filled_in(parts):
    moved("odbc", "DSN=a;" + "".join(parts))


@pytest.mark.parametrize("value", ["a;Server=other", "{a}", "a}b;", "a b=c"])
@pytest.mark.parametrize("setting", ["Token=${secrets.a}", "Token={${secrets.a}}"])
def test_a_secret_stays_within_its_setting(setting, value):
    odbc, _ = filled(f"Server=db;{setting};Port=1", lambda name: value)

    assert parse(odbc) == {"server": "db", "token": value, "port": "1"}


@pytest.mark.parametrize(
    "odbc",
    [
        "Driver={PostgreSQL Unicode} Server=db Database=s3cret",
        "Driver=PG;Server=db Port=s3cret",
        "Driver=PG,Server=s3cret",
        "Driver=PG\nServer=db\nPWD=s3cret",
        "Driver=PG;PWD=a\nServer=s3cret",
        "Driver=PG;PWD=a;s3cret",
        "Driver={PG;Server=s3cret",
        "host=db password=s3cret",
        "jdbc:postgresql://db/dw?password=s3cret",
        "jdbc:sqlserver://db;password=s3cret",
        "Server=db;Database=s3cret",
    ],
)
def test_a_connection_string_that_cannot_be_parsed_is_refused_without_being_quoted(site, odbc):
    with pytest.raises(SettingError, match="connection string") as error:
        site.apply(f"connections: [{{name: dw, odbc: {odbc!r}}}]".replace("'", '"'))

    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    "odbc",
    [
        "DSN=a",
        "Driver={SQL Server};\nServer=tcp:db,1433;\nPWD={a;b c=d}}};\n",
        "Driver=Oracle;DBQ=(DESCRIPTION = (ADDRESS = (HOST = db)))",
        "Driver=PG;pqopt=sslmode=require connect_timeout=3;Token=Bearer abc==",
        "${secrets.whole}",
    ],
)
def test_a_connection_string_as_people_write_it_is_taken(odbc):
    assert check_syntax(odbc) is None
