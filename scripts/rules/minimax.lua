-- The mildest worst defeat wins.
return require("rules.lib.counting").rule("minimax", "borda")
