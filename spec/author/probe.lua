-- Looks at modules from the inside. It runs at the top level of a script, where a call can have no
-- effect. `annotated` is what reference.annotations returned, and says how to call each function.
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

local function methods_of(object, class)
  local metatable = debug and debug.getmetatable(object)
  local methods = {}
  for name in pairs(metatable and metatable.__index or class.methods) do
    methods[name] = object[name] and true
  end
  return methods
end

local function inspect_function(action, described, classes)
  local found = { options = {} }
  if type(described) ~= "table" then return found end
  for position = 1, #described.parameters + 1 do
    found.options[tostring(position)] = option_keys(action, described, position)
  end
  local ok, result = pcall(action, table.unpack(sample_arguments(described)))
  if ok and type(result) == "userdata" and classes[described.result] then
    local class = classes[described.result]
    found.methods = next(class.methods) and methods_of(result, class) or nil
  end
  return found
end

-- Returns the members by path, in the manner of reference.annotations.
return function(module, described, classes)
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
