-- The bindings, the annotations and the manual must tell the same story. docs/development.md gives
-- the convention that lets this spec find a new module or handler by itself.
local reference = require "spec.author.reference"
local support = require "spec.support"

-- It has a manual of its own.
local FOREIGN = { cjson = true, ["cjson.safe"] = true }

local annotated = reference.annotations "scripts/annotations"
local entries = reference.entries "docs"

local SURVEY = [[
  local json, probe = require "caucus.json", require "probe"
  local annotated, modules = json.decode(require "annotated"), {}
  local _, problem = pcall(require, "no_such_module")
  for name in problem:match "host's (%b())":gmatch "[%w_.]+" do
    modules[name] = probe.members(require(name), annotated.modules[name] or {}, annotated.classes)
  end
  print(json.encode(modules))
]]

local function set_of(text)
  local set = {}
  for word in text:gmatch "[%w_]+" do
    set[word] = true
  end
  return set
end

-- It is the one module that lives in a spec's own state.
local function survey_testing(folder)
  local testing, probe = require "caucus.testing", require "spec.author.probe"
  local members = probe.members(testing, annotated.modules["caucus.testing"], annotated.classes)
  local agent = testing.load(folder:write("idle.lua", "function on_start() end"))
  members.load.methods = probe.methods(agent, annotated.classes["testing.Agent"])
  return members
end

-- A script with no handler is refused with a list of them all.
local function survey()
  local probe <close> = assert(io.open "spec/author/probe.lua")
  local run = support.run({ "survey.lua", "--id", "a", "--trusted" }, { files = {
    ["survey.lua"] = SURVEY,
    ["probe.lua"] = probe:read "a",
    ["annotated.lua"] = ("return %q"):format(support.json.encode(annotated)),
  } })
  local handlers = set_of(assert(run.stderr:match "define one of: ([^\n]*)", run.stderr))
  local modules = support.json.decode(run.stdout)
  run.stdout = "" -- or a failure would be buried under it
  for name in pairs(FOREIGN) do
    modules[name] = nil
  end
  modules["caucus.testing"] = survey_testing(run.folder)
  return { modules = modules, handlers = handlers }
end

describe("the Lua reference", function()
  local real, problems

  local function complain(format, ...)
    table.insert(problems, format:format(...))
  end

  local function compare(what, bound, described)
    for name in pairs(bound) do
      if not described[name] then complain("%s%s has no annotation", what, name) end
    end
    for name in pairs(described) do
      if not bound[name] then complain("%s%s is annotated but does not exist", what, name) end
    end
  end

  -- Visits what both the binary and the annotations have.
  local function each_member(visit)
    for module, members in pairs(real.modules) do
      for path, described in pairs(annotated.modules[module] or {}) do
        if members[path] then visit(module, path, members[path], described) end
      end
    end
  end

  local function option_keys(described, position)
    local class = (described.types[described.parameters[position]] or ""):match "[%w_.]*Options"
    return set_of(table.concat(reference.fields(annotated.classes, class), " "))
  end

  -- The manual calls the module `caucus.http` either that or `http`.
  local function short(module)
    return module:match "[^.]*$"
  end

  local function check_entry(names, described)
    local closest
    for _, entry in ipairs(entries) do
      if entry.name == names[1] or entry.name == names[2] then
        local count = entry.parameters and #entry.parameters
        if described == true or not count or count == #described.parameters then return entry end
        closest = entry
      end
    end
    if not closest then return complain("%s has no entry in the manual", names[1]) end
    complain("%s: %s takes (%s)", closest.path, names[1], table.concat(described.parameters, ", "))
  end

  local function check_options_listed(name, described, entry)
    for position in ipairs(described.parameters) do
      for key in pairs(option_keys(described, position)) do
        if not entry.page:find("`" .. key .. "`", 1, true) then
          complain("%s does not mention the option `%s` of %s", entry.path, key, name)
        end
      end
    end
  end

  local function agrees(description, check)
    it(description, function()
      real, problems = real or survey(), {}
      check()
      table.sort(problems)
      assert(#problems == 0, "\n" .. table.concat(problems, "\n"))
    end)
  end

  agrees("annotates just the modules and handlers that the host has", function()
    compare("the module ", real.modules, annotated.modules)
    compare("the handler ", real.handlers, annotated.handlers)
  end)

  agrees("annotates just the functions, fields and methods that each module has", function()
    for module, members in pairs(real.modules) do
      compare(module .. ".", members, annotated.modules[module] or members)
    end
    each_member(function(module, path, bound, described)
      if type(bound) ~= type(described) then
        complain("%s.%s is a function on one side only", module, path)
      elseif bound ~= true and bound.methods then
        compare(described.result .. ":", bound.methods, annotated.classes[described.result].methods)
      end
    end)
  end)

  agrees("annotates just the option keys that each function takes", function()
    local function compare_keys(name, bound, described)
      for position = 1, described and #described.parameters + 1 or 0 do
        compare(("%s: in argument %d, the key "):format(name, position),
          set_of(bound.options[tostring(position)] or ""), option_keys(described, position))
      end
    end
    each_member(function(module, path, bound, described)
      if bound == true or described == true then return end
      compare_keys(module .. "." .. path, bound, described)
      for name, method in pairs(bound.methods or {}) do
        local class = annotated.classes[described.result]
        compare_keys(class.name .. ":" .. name, method, class.methods[name])
      end
    end)
  end)

  agrees("has an entry for each handler, member, method and option", function()
    for name, described in pairs(annotated.handlers) do
      check_entry({ name }, described)
    end
    each_member(function(module, path, _, described)
      for other in pairs(real.modules[module]) do -- a group needs only its members' entries
        if other:sub(1, #path + 1) == path .. "." then return end
      end
      local entry = check_entry({ module .. "." .. path, short(module) .. "." .. path }, described)
      if entry and described ~= true then check_options_listed(path, described, entry) end
    end)
    for name, class in pairs(annotated.classes) do
      for method, described in pairs(class.methods) do
        local entry = check_entry({ short(name):lower() .. ":" .. method }, described)
        if entry then check_options_listed(method, described, entry) end
      end
    end
  end)

  agrees("has no entry for a call that does not exist", function()
    local owners, known = {}, {}
    for module, members in pairs(real.modules) do
      owners[short(module)] = true
      for path in pairs(members) do
        known[module .. "." .. path], known[short(module) .. "." .. path] = true, true
      end
    end
    for name, class in pairs(annotated.classes) do
      for method in pairs(class.methods) do
        owners[short(name):lower()], known[short(name):lower() .. ":" .. method] = true, true
      end
    end
    for _, entry in ipairs(entries) do
      local ours = owners[entry.name:match "^([%w_]+)[.:]"] or entry.name:find "^on_"
      if ours and entry.parameters and not (known[entry.name] or real.handlers[entry.name]) then
        complain("%s describes %s, which does not exist", entry.path, entry.name)
      end
    end
  end)
end)
