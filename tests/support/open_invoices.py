"""A report with page headers, customer headings, wrapped lines and subtotals, and the rows that it holds."""

TEXT = """\
HARBOUR SUPPLY CO                 OPEN INVOICES BY CUSTOMER                PAGE    1
Run 2027-03-31

  Invoice  Date        Description                          Qty          Amount
  -------  ----------  --------------------------------  ------  --------------

Customer: 1040  Alder Bakery
  70112    2027-03-02  Flour, 25 kg sacks                    40        1,180.00
  70140    2027-03-09  Proofing baskets with linen            6           93.60
                       liners, oval
  70188    2027-03-23  Yeast                                 12           54.00
                       Customer total                                  1,327.60

Customer: 1175  Birch & Sons Joinery
  70119    2027-03-04  Oak boards, planed on four           120       12,480.00
                       sides and cut to length for
                       the stair treads
  70151    2027-03-12  Wood glue                              3           28.35
\fHARBOUR SUPPLY CO                 OPEN INVOICES BY CUSTOMER                PAGE    2
Run 2027-03-31

  Invoice  Date        Description                          Qty          Amount
  -------  ----------  --------------------------------  ------  --------------

  70163    2027-03-16  Returned: hinges <b>brass</b>          8           75.50-
                       Customer total                                 12,432.85

Customer: 2210  Cedar Café
  70101    2027-03-01  Espresso cups                         48          216.00
  70177    2027-03-19  Grinder burrs, hardened steel,         2          139.80
                       64 mm
                       Customer total                                    355.80

                       Grand total                                    14,116.25
"""
NAMES = ["Customer", "Name", "Invoice", "Date", "Description", "Qty", "Amount"]
BOARDS = "Oak boards, planed on four sides and cut to length for the stair treads"
ROWS = [
    ["1040", "Alder Bakery", "70112", "2027-03-02", "Flour, 25 kg sacks", "40", "1180.00"],
    ["1040", "Alder Bakery", "70140", "2027-03-09", "Proofing baskets with linen liners, oval", "6", "93.60"],
    ["1040", "Alder Bakery", "70188", "2027-03-23", "Yeast", "12", "54.00"],
    ["1175", "Birch & Sons Joinery", "70119", "2027-03-04", BOARDS, "120", "12480.00"],
    ["1175", "Birch & Sons Joinery", "70151", "2027-03-12", "Wood glue", "3", "28.35"],
    ["1175", "Birch & Sons Joinery", "70163", "2027-03-16", "Returned: hinges <b>brass</b>", "8", "-75.50"],
    ["2210", "Cedar Café", "70101", "2027-03-01", "Espresso cups", "48", "216.00"],
    ["2210", "Cedar Café", "70177", "2027-03-19", "Grinder burrs, hardened steel, 64 mm", "2", "139.80"],
]
