"""What the review page answers at each address. `review/app.py` lists the addresses."""
