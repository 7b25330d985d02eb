-- The most approvals wins.
return require("rules.lib.counting").rule "approval"
