-- Looks at modules from the inside. It runs at the top level of a script, where a call can have no
-- effect. `annotated` is what reference.annotations returned, and says how to call each function.
local probe = {}

local SAMPLES = { string = "x", number = 1, integer = 1, fun = print, ["function"] = print }

local function sample_arguments(described)
  local arguments = {}
  for i, name in ipairs(described.parameters) do
    local kind = described.types[name] or ""
    arguments[i] = kind:find "^%a+%[%]" and { "x" } or SAMPLES[kind:match "^%a+"] or {}
  end
  return arguments
end

-- A function lists the keys that it takes when it is given one that it does not.
local function option_keys(action, described, position)
  local arguments = sample_arguments(described)
  arguments[position] = { ["?????????"] = true }
  local _, problem = pcall(action, table.unpack(arguments))
  return tostring(problem):match "unknown option .*; expected: (.*)"
end

local function inspect_call(action, described)
  local options = {}
  for position = 1, type(described) == "table" and #described.parameters + 1 or 0 do
    options[tostring(position)] = option_keys(action, described, position)
  end
  return { options = options }
end

function probe.methods(object, class)
  local methods = {}
  for name, method in pairs(debug.getmetatable(object).__index) do
    methods[name] = inspect_call(function(...) method(object, ...) end, class.methods[name])
  end
  return methods
end

local function inspect_function(action, described, classes)
  local found = inspect_call(action, described)
  local class = type(described) == "table" and classes[described.result]
  if not class then return found end
  local ok, result = pcall(action, table.unpack(sample_arguments(described)))
  if ok and type(result) == "userdata" then found.methods = probe.methods(result, class) end
  return found
end

-- Returns the members by path, in the manner of reference.annotations.
function probe.members(module, described, classes)
  local members = {}
  local function visit(group, prefix)
    for name, value in pairs(group) do
      local path = prefix .. name
      members[path] = type(value) ~= "function" or inspect_function(value, described[path], classes)
      if type(value) == "table" then visit(value, path .. ".") end
    end
  end
  visit(module, "")
  return members
end

return probe
