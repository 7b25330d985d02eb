-- Several agents in one process. Every script starts with the modules in scope, and with
-- say(label, ...), which prints its arguments as JSON for `heard` to read.
local support = require "spec.support"

local PRELUDE = 'local caucus, json = require "caucus", require "caucus.json" '
  .. "local function say(label, ...) local all = table.pack(...) "
  .. "for i = 1, all.n do if all[i] == nil then all[i] = false end end all.n = nil "
  .. 'print(label .. "=" .. json.encode(json.array(all))) end '

local function script(source)
  local modules = ""
  for _, name in ipairs { "events", "delegation" } do
    if source:find(name .. "%.") then
      modules = modules .. ('local %s = require "caucus.%s" '):format(name, name)
    end
  end
  return PRELUDE .. modules .. source
end

-- `scripts` maps ids to sources. Options: env, threads, args, folder.
return function(scripts, options)
  options = options or {}
  local files, entries = {}, {}
  for id, source in pairs(scripts) do
    files[id .. ".lua"] = script(source)
    table.insert(entries, ("{ id = %q, script = %q }"):format(id, id .. ".lua"))
  end
  table.sort(entries)
  files["fleet.lua"] = "return {" .. table.concat(entries, ",") .. "}"
  local crowd = support.spawn(
    { "--fleet", "fleet.lua", "--threads", options.threads or 1, table.unpack(options.args or {}) },
    { files = files, env = options.env, folder = options.folder })

  -- What was first said under `label`, with false for nil.
  function crowd.heard(label)
    return support.json.decode(crowd:wait_for_output(label .. "="):match "=(.*)")
  end

  -- Asserts that it was a failure with this code, and these words in its message.
  function crowd.failed(label, code, words)
    local said = crowd.heard(label)
    assert(said[1] == false and said[3] == code and said[2]:find(words or "", 1, true),
      ("%s: expected %s, got %s"):format(label, code, support.json.encode(said)))
  end

  function crowd.save(id, source)
    crowd.folder:save(id .. ".lua", script(source))
  end

  return crowd
end
