-- The most head-to-head wins, less losses, wins.
return require("rules.lib.counting").rule("copeland", "borda")
