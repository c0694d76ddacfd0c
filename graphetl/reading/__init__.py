"""From files to typed, frozen tables: rows are filtered, ids become node numbers, and times get their meaning."""
