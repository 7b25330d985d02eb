---@meta caucus.tools
-- File tools for `caucus.llm`, confined to some folders.

local tools = {}

---@class tools.ReadOptions
---@field roots string[]
---@field max_bytes? integer # 64 KiB.

---@class tools.GrepOptions
---@field roots string[]
---@field max_bytes? integer # Of matches; 1 MiB.
---@field max_results? integer # 200.
---@field timeout? number # 10.

---Raises if the sandbox does not allow a root.
---@param options tools.ReadOptions
---@return llm.Tool tool
function tools.read_file(options) end

---Raises if the sandbox does not allow a root.
---@param options tools.GrepOptions
---@return llm.Tool tool
function tools.grep_search(options) end

return tools
