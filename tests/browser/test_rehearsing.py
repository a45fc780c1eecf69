from playwright.sync_api import expect

from processes.models import Project, Revision
from tests.support.people import page_of
from tests.support.server import wait_until


def test_a_formula_is_completed_tried_and_mended_before_it_is_saved(live, page):
    live.define(
        layout="{num_header_lines: 1, fields: {id: integer, amount: decimal}}",
        transform="{formulas: {gross: {expression: amount * 1.19, scale: 2}}}",
        exports="[{path: all.csv, if_exists: append}]",
    )
    live.write("inbox/a.csv", "id,amount,Sold to\n1,10.00,Ann\n2,20.00,Bo\n")
    wait_until(live.start(), "succeeded")
    revisions, delivered = Revision.objects.count(), live.rows("all.csv")
    page.goto(page_of(Project.objects.get()))
    formula, card = page.locator("[name=transform_formulas-0-expression]"), page.locator("#rehearsal")

    formula.fill("amout*1.19")
    page.get_by_role("button", name="Try", exact=True).click()
    expect(card.locator(".verdict")).to_contain_text("There is no column 'amout'. Did you mean 'amount'?")

    formula.fill("")
    expect(page.get_by_role("option", name="round(amount * 1.19, 2)")).to_be_visible()
    page.get_by_role("option", name="Sold to text · Ann").click()
    expect(formula).to_have_value('"Sold to"')
    formula.fill("1.2 * am")
    formula.press("Tab")
    expect(formula).to_have_value("1.2 * amount")
    expect(card.get_by_text("You have changed something since.")).to_be_visible()
    formula.press("Control+Enter")

    expect(card.locator(".verdict")).to_contain_text("It makes a difference to inbox/a.csv.")
    expect(card.get_by_role("row").filter(has_text="Changed").first).to_contain_text("11.90 12.00")
    expect(card.locator(".totals")).to_contain_text("35.70 → 36.00 +0.30")
    expect(card.locator(".walk li > p strong")).to_have_text(["Read", "Formulas", "Export all.csv"])
    assert (Revision.objects.count(), live.rows("all.csv")) == (revisions, delivered)
