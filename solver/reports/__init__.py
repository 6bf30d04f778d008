"""What a solve found, as plain data, as text and as a page. All of it is derived from typed results."""
