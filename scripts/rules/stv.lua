-- Fills several seats by the single transferable vote.
return require("rules.lib.counting").rule("stv", "borda")
