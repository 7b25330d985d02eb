-- Head-to-head wins are locked in, largest first, unless they form a cycle.
return require("rules.lib.counting").rule("ranked-pairs", "borda")
