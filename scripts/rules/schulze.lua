-- An option wins if no chain of head-to-head wins beats it.
return require("rules.lib.counting").rule("schulze", "borda")
