from hypothesis import given, settings
from hypothesis import strategies as st

from exports.databases.sql_text import join_name, replace_markers, split_name, trimmed

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@SEEDED
@given(st.lists(st.text('ab."`[] ', min_size=1), min_size=1, max_size=2))
def test_any_name_can_be_written_in_quotes(parts):
    assert split_name(join_name(tuple(parts))) == tuple(parts)


def test_markers_and_semicolons_in_quotes_and_comments_are_left_alone():
    sql = "SELECT ?, '?;', \"?\", E'\\'?', $x$?$x$, /* ? */ ARRAY[?]"
    assert replace_markers(sql, str) == "SELECT 1, '?;', \"?\", E'\\'?', $x$?$x$, /* ? */ ARRAY[2]"
    assert trimmed("SELECT '; -- x' ; -- done\n;") == "SELECT '; -- x'"
