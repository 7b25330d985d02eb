-- Reads a field of something that a client sent, in which null means the same as nothing.
local json = require "caucus.json"

---@param holder any
---@param name string|integer
---@return any value
return function(holder, name)
  if type(holder) ~= "table" or holder[name] == json.null then return nil end
  return holder[name]
end
