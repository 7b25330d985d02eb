-- busted loads this first (see .busted), so that no spec has to clean up after itself.
local busted = require "busted"
local cleanup = require "spec.support.cleanup"

assert(_VERSION == "Lua 5.4", "specs need Lua 5.4")

-- Specs share these modules with this file only if they are loaded before busted insulates one.
local support = require "spec.support"

-- caucus.testing is built beside the binary.
package.cpath = (support.binary or ""):gsub("[^/]*$", "lua/?.so;", 1) .. package.cpath

local name, failed
busted.subscribe({ "test", "start" }, function(test)
  name = test.name
  return nil, true
end)
for _, event in ipairs { "failure", "error" } do
  busted.subscribe({ event }, function()
    failed = true
    return nil, true
  end)
end

busted.after_each(function()
  local clean, problem = pcall(cleanup.run, failed)
  assert(clean, ("after '%s': %s"):format(name, problem))
end)
busted.before_each(function() failed = false end)
