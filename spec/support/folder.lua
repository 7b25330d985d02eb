-- A temporary folder, removed when the test ends. Names are relative to it.
local uv = require "luv"
local cleanup = require "spec.support.cleanup"

local Folder = {}
Folder.__index = Folder

local function entries(path)
  local names, scan = {}, assert(uv.fs_scandir(path))
  for name in uv.fs_scandir_next, scan do
    table.insert(names, name)
  end
  return names
end

local function remove(path)
  local status = uv.fs_lstat(path)
  if not status then return end
  if status.type ~= "directory" then return assert(uv.fs_unlink(path)) end
  for _, name in ipairs(entries(path)) do
    remove(path .. "/" .. name)
  end
  assert(uv.fs_rmdir(path))
end

-- The folder's own path, without a name.
function Folder:path(name)
  return name and self.root .. "/" .. name or self.root
end

-- Writes in place, making any folders on the way. Returns the path.
function Folder:write(name, content)
  for slash in name:gmatch "()/" do
    uv.fs_mkdir(self:path(name:sub(1, slash)), tonumber("700", 8))
  end
  local file <close> = assert(io.open(self:path(name), "wb"))
  assert(file:write(content))
  return self:path(name)
end

-- Replaces a file in one step, by a rename.
function Folder:save(name, content)
  assert(uv.fs_rename(self:write(name .. ".new", content), self:path(name)))
  return self:path(name)
end

-- Makes or replaces a symbolic link, in one step.
function Folder:link(name, target)
  assert(uv.fs_symlink(target, self:path(name .. ".new")))
  assert(uv.fs_rename(self:path(name .. ".new"), self:path(name)))
  return self:path(name)
end

-- nil if there is no such file.
function Folder:read(name)
  local file <close> = io.open(self:path(name), "rb")
  return file and file:read "a"
end

function Folder:list(name)
  return entries(self:path(name))
end

function Folder:remove(name)
  remove(self:path(name))
end

-- `files` maps names to contents.
return function(files)
  local root = assert(uv.fs_mkdtemp(uv.os_tmpdir() .. "/caucus-spec-XXXXXX"))
  cleanup.defer(function() remove(root) end)
  local folder = setmetatable({ root = uv.fs_realpath(root) }, Folder)
  for name, content in pairs(files or {}) do
    folder:write(name, content)
  end
  return folder
end
