-- The best average place wins.
return require("rules.lib.counting").rule "borda"
