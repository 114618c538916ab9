std = "luajit"
globals = { "love" }
max_line_length = 130
exclude_files = { "bindings/lua/delvegen/declarations.lua" }
