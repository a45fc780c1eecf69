import json

import yaml

from tests.processes.extract.positional import read_file
from tests.processes.extract.report.judging import proposed, rows_and_rejects
from tests.support.corpus import corpus


def rows_of(name, **layout):
    result = read_file(corpus(f"reports/{name}.txt"), "report", unmatched_lines="skip", **layout)
    assert result.rejects == []
    return result.table.to_pylist()


def published(name):
    return yaml.safe_load(corpus(f"reports/{name}.expected.yml").read_text("utf-8"))["parsed_sample"]


def by_position(**starts):
    """Each column runs up to the next."""
    ends = [*list(starts.values())[1:], None]
    return {
        name: {"offset": at, "width": end and end - at} for (name, at), end in zip(starts.items(), ends, strict=True)
    }


def test_columns_by_position_under_repeated_headings():
    columns = by_position(
        port_id=0, admin_state=14, link=20, port_state=25, cfg_mtu=33, oper_mtu=38, lag=43, port_mode=48, port_encp=53,
        port_type=58, c_qs_s_xfp_mdimdx=65,
    )  # fmt: skip
    # The publisher gives a connector no port type.
    del columns["port_type"]
    pattern = r"^(?=\S+ +(?:Up|Down) ).{58}(?:conn)?(?P<port_type>\S*)"
    assert rows_of("ports", detail={"pattern": pattern, "columns": columns}) == published("ports")


def test_wrapped_details_in_the_first_of_several_tables():
    detail = {
        "pattern": r"^\d",
        "columns": by_position(vlan_id=0, vlan_name=5, status=38, interfaces=48),
        "continuation": r"^ +(?P<interfaces>\S.*)",
        "join_with": ", ",
    }
    expected = [{**row, "interfaces": ", ".join(row["interfaces"])} for row in published("vlans")]
    assert rows_of("vlans", detail=detail, section_start="^VLAN Name", section_end="^VLAN Type") == expected


def test_a_heading_and_a_footer_on_every_row():
    rows = rows_of(
        "directory",
        detail=r"^ *(?P<id>\d+) +(?P<permissions>[-drwx ]+?) +(?P<size>\d+) +(?P<date_time>.+:\d\d) +(?P<name>\S+)",
        carry=r"^Directory of (?P<file_system>\S+)",
        footers={"pattern": r"^(?P<total_size>\d+) bytes total \((?P<total_free>\d+)", "carry_up": True},
    )
    assert rows == published("directory")


def test_group_headings_between_subtotals():
    rows = rows_of(
        "folders",
        detail=r"^(?P<date>[\d/]{10})  (?P<time>\S+ [AP]M) +(?:(?P<dir><DIR>)|(?P<size>[\d,]+)) +(?P<filename>.+)",
        carry="^ Directory of (?P<parent>.+)",
    )
    typed = [
        {**row, "dir": bool(row["dir"]), "size": row["size"] and int(row["size"].replace(",", ""))} for row in rows
    ]
    expected = json.loads(corpus("reports/folders.expected.json").read_text("utf-8"))
    assert typed == [{name: value for name, value in row.items() if name != "epoch"} for row in expected]


def test_a_line_printer_table_over_two_pages():
    rows = rows_of(
        "nastran_d01061a",
        section_start="S T R E S S E S   F O R",
        section_end="^1",
        detail=r"^.{16}(?P<point>\d) +(?P<radial>\S+E\S+) +(?P<theta>\S+) +(?P<axial>\S+) +(?P<shear>\S+)",
        carry=[
            {
                "pattern": r"^1 +(?P<title>.+?) +/.*/ (?P<date>.+) / PAGE +(?P<page>\d+)",
                "next_lines": r"NO\. (?P<job>\S+)",
            },
            {"pattern": r"^0 +(?P<element>\d+) +1 ", "also_detail": True},
        ],
    )
    assert [(row["element"], row["point"]) for row in rows] == [(str(e), p) for e in range(1, 13) for p in "12345"]
    assert {(row["title"], row["date"], row["job"]) for row in rows} == {
        ("SOLID DISC WITH RADIALLY VARYING THERMAL LOAD", "MAY 17, 95", "D01-06-1A")
    }
    assert [row["page"] for row in rows] == ["10"] * 35 + ["11"] * 25
    assert (rows[1]["radial"], rows[1]["shear"]) == ("-2.430206E+01", "1.244488E-01")


def by_proposal(tmp_path, name):
    text = corpus(f"reports/{name}.txt").read_text("utf-8")
    return rows_and_rejects(tmp_path, text, proposed(tmp_path, text))


def test_the_proposal_reads_rows_under_repeated_headings(tmp_path):
    rows, rejects = by_proposal(tmp_path, "ports")
    keys = ("port_id", "admin_state", "link", "port_state", "cfg_mtu", "oper_mtu")
    assert [row[1:7] for row in rows] == [tuple(row[key] or None for key in keys) for row in published("ports")]
    assert rejects == []


def test_the_proposal_reads_wrapped_rows_up_to_the_next_table(tmp_path):
    rows, rejects = by_proposal(tmp_path, "vlans")
    assert [(*row[:3], (row[3] or "").replace(",", "").split()) for row in rows] == [
        (row["vlan_id"], row["vlan_name"], row["status"], row["interfaces"]) for row in published("vlans")
    ]
    assert rejects == []


def test_the_proposal_carries_headings_down_and_leaves_subtotals_out(tmp_path):
    rows, rejects = by_proposal(tmp_path, "folders")
    expected = json.loads(corpus("reports/folders.expected.json").read_text("utf-8"))
    assert [(*row[:3], bool(row[3]), row[4] and int(row[4].replace(",", "")), row[5]) for row in rows] == [
        tuple(row[key] for key in ("parent", "date", "time", "dir", "size", "filename")) for row in expected
    ]
    assert rejects == []


def test_the_proposal_rejects_the_rows_that_do_not_line_up(tmp_path):
    rows, rejects = by_proposal(tmp_path, "directory")
    taken = {(row["id"], row["size"], row["name"]) for row in published("directory")}
    assert {(row[0], row[2], row[-1]) for row in rows} <= taken
    assert len(rows) + len(rejects) == len(taken)
