-- The most first choices wins.
return require("rules.lib.counting").rule "plurality"
