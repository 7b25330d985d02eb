---@meta caucus.json
-- JSON that crosses into Lua and back unchanged.

---@class caucus.json
local json = {}

---JSON's `null`. It is the same value as `cjson.null`.
---@type lightuserdata
json.null = nil

---Raises if `value` is not data. Keys are sorted.
---@param value any
---@return string text
---@nodiscard
function json.encode(value) end

---@param text string
---@return any value
---@return string? message
---@return caucus.Code? code
---@nodiscard
function json.decode(text) end

---Marks `list` so that it is encoded as an array even when empty.
---@generic T
---@param list? T[]
---@return T[] list
function json.array(list) end

return json
