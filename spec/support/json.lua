-- JSON that keeps [] apart from {}, and integers apart from floats. A plain empty table is {}.
local cjson = require("cjson").new()
local dkjson = require "dkjson"

cjson.decode_invalid_numbers(false)

local json = { null = dkjson.null }

local ARRAY, OBJECT = { __jsontype = "array" }, { __jsontype = "object" }

function json.array(items)
  return setmetatable(items or {}, ARRAY)
end

-- "object", "array", "null", or Lua's name for the type.
function json.type(value)
  if value == json.null then return "null" end
  if type(value) ~= "table" then return type(value) end
  return (getmetatable(value) == ARRAY or value[1] ~= nil) and "array" or "object"
end

local function tagged(value)
  local kind = json.type(value)
  if kind ~= "object" and kind ~= "array" then return value end
  local copy = setmetatable({}, kind == "array" and ARRAY or OBJECT)
  for key, item in pairs(value) do
    copy[key] = tagged(item)
  end
  return copy
end

function json.encode(value)
  return dkjson.encode(tagged(value))
end

-- Raises unless `text` is JSON. dkjson alone would forgive mistakes.
function json.decode(text)
  if not (utf8.len(text) and pcall(cjson.decode, text)) then
    error(("not JSON: %q"):format(text:sub(1, 500)), 2)
  end
  return (dkjson.decode(text, 1, json.null, OBJECT, ARRAY))
end

return json
