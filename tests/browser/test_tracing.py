from playwright.sync_api import expect

from tests.support.server import wait_until


def test_a_total_is_traced_to_its_rows_and_a_row_to_its_record(live, page):
    live.define(
        layout="{num_header_lines: 1, fields: {id: integer, shop: text, amount: decimal}}",
        transform="{formulas: {gross: amount * 2}}",
        exports="[{path: sums.csv, summary: {by: [shop], totals: {revenue: sum(gross)}}}]",
    )
    live.write("inbox/a.csv", "id,shop,amount\n1,<b>A,10.00\n2,B,20.00\n3,<b>A,0.5\n")
    wait_until(live.start(), "succeeded")

    page.get_by_role("link", name="Loads", exact=True).click()
    page.get_by_label("The value to trace").fill("revenu=21")
    page.get_by_role("button", name="Trace").click()
    expect(page.get_by_text("Did you mean 'revenue'?")).to_be_visible()
    page.get_by_label("The value to trace").fill("21")
    page.get_by_role("button", name="Trace").click()

    expect(page.get_by_text("A total of 2 rows")).to_be_visible()
    member = page.locator(".members > details").filter(has_text="Line 4")
    member.locator("summary").click()
    expect(member.locator("mark")).to_have_text(["3", "<b>A", "0.5"])
    expect(member.get_by_text("bytes 7–9")).to_be_visible()
    expect(member.get_by_text("with amount = 0.50")).to_be_visible()
    page.get_by_role("link", name="revision").click()
    expect(page.get_by_role("main")).to_contain_text("orders")
