"""What learning platforms export and import: files, names and rosters."""
