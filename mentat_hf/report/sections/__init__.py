"""Each module chooses the figures of one section. The terminal and the page only draw them."""
