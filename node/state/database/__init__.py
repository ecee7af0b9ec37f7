"""All state: the tables, transactions that audit themselves, and the migrations."""
