from playwright.sync_api import expect

from tests.support.server import wait_until


def test_a_mended_file_is_held_replaces_the_earlier_one_and_is_undone(live, page):
    live.define(exports="[{path: all.csv, if_exists: append}]")
    live.write("inbox/a.csv", "id,amount\n1,10\n2,20\n3,300\n")
    wait_until(live.start(), "succeeded")
    live.write("inbox/a.csv", "id,amount\n1,10\n2,20\n3,30\n")
    live.start()

    problems = page.locator("#problems")
    expect(problems).to_contain_text("same: 2; new: 1; gone: 1")
    problems.get_by_role("link", name="Replace the earlier rows").click()
    expect(page.get_by_text("3 rows are deleted.")).to_be_visible()
    page.get_by_role("button", name="Replace them").click()
    expect(page.locator("#state")).to_have_text("Succeeded")
    assert live.rows("all.csv")[1:] == [["1", "10"], ["2", "20"], ["3", "30"]]

    page.get_by_role("link", name="Loads", exact=True).click()
    page.get_by_role("searchbox").fill("a.csv")
    page.get_by_role("button", name="Search").click()
    page.get_by_role("row").filter(has_text="Delivered").get_by_role("link", name="inbox/a.csv").click()
    page.get_by_role("link", name="Undo").click()
    page.get_by_role("main").get_by_label("Reason").fill("It was last week's.")
    page.get_by_role("button", name="Undo this load").click()

    expect(page.locator("#state")).to_have_text("Undone")
    expect(page.get_by_text("It was last week's.")).to_be_visible()
    assert live.rows("all.csv") == [["id", "amount"]]
