# The connection demo-warehouse is added in code, since its file lies in the home.
calendars:
  - {name: demo-bank-days, country: US}

layouts:
  - name: demo-orders
    record_type: delimited
    num_header_lines: 1
    fields:
      order_id: {type: text, required: true}
      ordered_on: date
      store: text
      product: text
      quantity: integer
      price: {type: decimal, scale: 2}
  - name: demo-stores
    record_type: delimited
    num_header_lines: 1
  - name: demo-prices
    record_type: delimited
    num_header_lines: 1
    fields:
      item: text
      product: text
      price: {type: decimal, scale: 2, required: true}
  - name: demo-settlement
    record_type: fixed_width_binary
    encoding: cp037
    record_width: 32
    columns:
      account: {offset: 1, width: 10}
      branch: {offset: 11, width: 3}
      amount: {offset: 14, width: 6, data_type: packed_decimal, decimals: 2}
    header:
      columns:
        day: {offset: 1, width: 8}
    trailer:
      columns:
        records: {offset: 1, width: 7, data_type: zoned_decimal}
        total: {offset: 8, width: 8, data_type: packed_decimal, decimals: 2}
  - name: demo-statement
    record_type: report
    detail: '^ +(?P<account>\d{10}) +(?P<debit>\S+)$'
    carry: ['^BRANCH (?P<branch>\d+)$']
    footers: ['^ +BRANCH TOTAL +(?P<branch_debit>\S+)$']
    ignore: [^EXAMPLE BANK]
    fields:
      debit: {type: decimal, scale: 2}

processes:
  - name: bank-debits
    description: >-
      Each morning's statement is for the last business day, and each branch must balance with its own total.
      Two days are left for you to backfill from the calendar. Run now asks which ledger to load.
    monitoring: true
    size_check: {times: 0}
    business_date: {calendar: demo-bank-days, offset: -1}
    parameters:
      ledger: {default: retail, choices: [retail, business], description: The bank sends a statement for each.}
    projects:
      - name: debits
        input: {path: "demo/bank/&[params.ledger]/TXN_&[business_date.yyyyMMdd].txt"}
        layout: demo-statement
        checks:
          - {value: _business_date, equals: {header: 'DEBITS OF (\d{8})'}}
          - {total: "sum(debit)", by: [branch], equals: {trailer_column: branch_debit}}
          - {total: "count(*)", near_usual: "50%"}
        transform:
          formulas: {day: _business_date, ledger: _params.ledger, load: _load}
        exports:
          - {name: warehouse, connection: demo-warehouse, table: debits, if_exists: append}

  - name: csv-to-excel
    description: Any CSV file dropped into demo/drop becomes a workbook of the same name in demo/workbooks.
    monitoring: true
    size_check: {times: 2, every: 500ms}
    projects:
      - name: convert
        input: {path: "demo/drop/*.csv", on_column_change: accept}
        exports:
          - {name: workbook, path: "demo/workbooks/&[input.stem].xlsx", if_exists: overwrite, allow_empty: true}

  - name: daily-sales
    description: >-
      Each weekday morning, adds each order's region, updates the warehouse and writes a report.
      To rehearse a change, open its project, edit the formula revenue and press Try.
      To trace a value, ask the Loads page for order_id=SO-000123 or region=North.
    schedules:
      - {name: weekday mornings, cron: "0 6 * * 1-5"}
    prerequisite_retry: {every: 5m, for: 2h}
    size_check: {times: 1, every: 500ms}
    projects:
      - name: orders
        input: {path: demo/sales/orders.csv}
        layout: demo-orders
        checks:
          - {unique: [order_id]}
          - {every_row: "quantity > 0"}
        transform:
          joins:
            - {input: {path: demo/sales/stores.csv}, layout: demo-stores, keys: [store]}
          formulas:
            revenue: {expression: "quantity * price", type: decimal, scale: 2}
        exports:
          - {name: warehouse, connection: demo-warehouse, table: orders, if_exists: upsert, keys: [order_id]}
          - name: report
            path: "demo/reports/sales_&[yyyy]-&[mm]-&[dd].xlsx"
            table: By region
            summary: {by: [region], totals: {orders: "count(*)", revenue: "sum(revenue)"}}

  - name: mainframe-settlement
    description: >-
      Balances an EBCDIC file against its trailer, loads it, summarises it by branch and archives it.
      A file that does not balance delivers nothing.
    monitoring: true
    size_check: {times: 2, every: 500ms}
    projects:
      - name: payments
        input: {path: "demo/mainframe/inbox/*.dat"}
        layout: demo-settlement
        checks:
          - {total: "count(*)", equals: {trailer_column: records}}
          - {total: "sum(amount)", equals: {trailer_column: total}}
        transform:
          formulas:
            settled_on: {expression: "strptime(_header.day, '%Y%m%d')::DATE", type: date}
        exports:
          - {name: warehouse, connection: demo-warehouse, table: payments, if_exists: append}
          - name: summary
            path: "demo/reports/&[input.stem].xlsx"
            table: By branch
            summary: {by: [branch], totals: {payments: "count(*)", amount: "sum(amount)"}}
        after:
          - {name: archive, move: input, to: "demo/mainframe/archive/&[yyyy]/"}

  - name: supplier-prices
    description: >-
      This one needs a person, on purpose: two prices in its file are no numbers. Repair them on the job's page:
      one has a letter O for a zero, and the other can be dismissed. Then deliver the file.
    monitoring: true
    size_check: {times: 2, every: 500ms}
    projects:
      - name: prices
        input: {path: "demo/prices/inbox/*.csv"}
        layout: demo-prices
        exports:
          - {name: warehouse, connection: demo-warehouse, table: prices, if_exists: upsert, keys: [item]}
