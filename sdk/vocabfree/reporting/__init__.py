"""Results for people: a web page, a spreadsheet and a notebook's cell."""
