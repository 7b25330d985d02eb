-- Runs a piece of Lua inside the real binary, as the on_start of agent/main.lua.
local support = require "spec.support"

local script = {}

local PREAMBLE = 'local caucus, expect = require "caucus", require "expect"; '
  .. 'local http, json = require "caucus.http", require "caucus.json"; '
  .. "local same, raises, fails = expect.same, expect.raises, expect.fails; "

function script.read(name)
  local file <close> = assert(io.open("spec/runtime/" .. name))
  return file:read "a"
end

function script.wrap(body)
  return ("%sfunction on_start() (function() %s\nend)() print 'THE END' end"):format(PREAMBLE, body)
end

-- Options: those of start_agent, and `set`, a table for caucus.settings.
function script.start(body, options)
  options = support.merge({ script = "agent/main.lua", folder = support.folder() }, options)
  options.files = support.merge({ ["agent/expect.lua"] = script.read "expect.lua" }, options.files)
  options.args = { table.unpack(options.args or {}) }
  for key, value in pairs(options.set or {}) do
    table.insert(options.args, ("--set=%s=%s"):format(key, value))
  end
  return support.start_agent(script.wrap(body), options)
end

-- Fails the test unless the piece gets to its end.
function script.finish(agent)
  agent:wait_until(function()
    return agent:output "THE END"[1] or agent:log "on_start failed"[1]
  end, "the script to finish")
  assert(agent:output "THE END"[1], agent.stderr)
  return agent
end

function script.run(body, options)
  return script.finish(script.start(body, options))
end

return script
