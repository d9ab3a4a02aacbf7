"""From text to residuals: parsing, domains, collocation and the catalogue."""
