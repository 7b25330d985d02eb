-- The last option drops out until one has a majority.
return require("rules.lib.counting").rule("instant-runoff", "borda")
