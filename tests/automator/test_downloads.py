import csv
import io

import lxml.html
from django.conf import settings

from processes.definitions.files import apply_data
from tests.automator import scenes
from tests.support.people import link, page_of, words
from tests.support.remotes import sftp_server  # noqa: F401


def download(client, work, label="Download"):
    return client.get(link(client.get(page_of(work)), label), follow=True)


def rows_in(response):
    return list(csv.reader(io.StringIO(response.getvalue().decode("utf-8-sig"))))


def test_an_output_is_saved_and_never_shown(site, operator):
    response = download(operator, scenes.delivered(site, exports="[{path: out/Größe.html, format: csv}]"))

    assert rows_in(response) == [["id"], ["1"], ["2"]]
    assert response["Content-Disposition"] == "attachment; filename*=utf-8''Gr%C3%B6%C3%9Fe.html"
    assert (response["Content-Type"], response["X-Content-Type-Options"]) == ("application/octet-stream", "nosniff")


def test_an_output_that_an_action_moved_is_found_in_its_new_place(site, operator):
    run = scenes.delivered(site, after="[{move: output, to: sent/}]")

    assert site.names("sent") == ["good.csv"]
    assert rows_in(download(operator, run)) == [["id"], ["1"], ["2"]]


def test_an_output_that_a_later_run_rewrote_is_marked(site, operator):
    first, second = scenes.delivered(site), site.run("good")

    assert ["A later run has written" in words(operator.get(page_of(run))) for run in (first, second)] == [True, False]


def test_an_output_that_is_gone_says_so(site, operator):
    run = scenes.delivered(site)
    (site.files / "out/good.csv").unlink()

    assert "Cannot download out/good.csv. It has been moved or deleted" in words(download(operator, run))


def test_a_link_in_place_of_an_output_does_not_lead_out_of_its_location(site, operator, tmp_path):
    run = scenes.delivered(site)
    (tmp_path / "private").write_text("not yours")
    (site.files / "out/good.csv").unlink()
    (site.files / "out/good.csv").symlink_to(tmp_path / "private")

    assert "leads out of the location" in words(download(operator, run))


def test_a_remote_output_is_fetched_and_leaves_no_copy(site, operator, sftp_server, tmp_path):  # noqa: F811
    address = sftp_server.address(tmp_path)
    apply_data({"locations": [{"name": "far", "root": address.root, "password": address.password, **address.settings}]})
    run = scenes.delivered(site, exports="[{path: out.csv, location: far}]")

    assert rows_in(download(operator, run)) == [["id"], ["1"], ["2"]]
    assert list((settings.HOME / "staging").iterdir()) == []


def test_rejects_come_as_csv_in_which_no_cell_runs(site, operator):
    run = scenes.run_with(site, "bad", "id\n1\n=1+2\nzwölf\n")

    rows = rows_in(download(operator, run, "Download as CSV"))

    assert [(row[0], row[1], row[3], row[5]) for row in rows] == [
        ("file", "line", "column", "raw"),
        ("bad/in.csv", "3", "id", "'=1+2"),
        ("bad/in.csv", "4", "id", "zwölf"),
    ]


def test_the_rows_that_an_update_did_not_match_can_be_downloaded(site, operator):
    scenes.run_with(site, "first", "id,name\n1,Ada\n", layout="null", exports="[{path: people.dbf}]")
    update = "[{path: people.dbf, if_exists: update, keys: [id]}]"
    job = scenes.run_with(site, "second", "id,name\n1,Eve\n7,Bob\n", layout="null", exports=update).jobs.get()

    page = lxml.html.fromstring(operator.get(page_of(job)).content)
    response = operator.get(page.xpath("//tr[contains(., 'found no match for')]//a/@href")[0])

    assert rows_in(response) == [["id", "name"], ["7", "Bob"]]
