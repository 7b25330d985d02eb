-- Keys and JWTs for a NATS server that admits only the holders of a credentials file.
local json = require "spec.support.json"
local process = require "spec.support.process"

local BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
local BASE64URL = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

-- An NKey's first letter tells its role; these are the letters' places in BASE32.
local ACCOUNT, OPERATOR, SEED, USER = 0, 14, 18, 20

-- Without padding, `width` bits to a letter.
local function spell(bytes, alphabet, width)
  local letters, bits, count = {}, 0, 0
  for i = 1, #bytes do
    bits, count = bits << 8 | bytes:byte(i), count + 8
    while count >= width or i == #bytes and count > 0 do
      count = count - width
      local place = (bits >> count & (1 << width) - 1) + 1
      table.insert(letters, alphabet:sub(place, place))
    end
  end
  return table.concat(letters)
end

local function base64url(bytes)
  return spell(bytes, BASE64URL, 6)
end

-- The bytes and their CRC-16/XMODEM.
local function nkey(bytes)
  local crc = 0
  for i = 1, #bytes do
    crc = crc ~ bytes:byte(i) << 8
    for _ = 1, 8 do
      crc = (crc << 1 ~ (crc & 0x8000 ~= 0 and 0x1021 or 0)) & 0xffff
    end
  end
  return spell(bytes .. string.pack("<I2", crc), BASE32, 5)
end

-- An Ed25519 key in DER ends with its 32 raw bytes.
local function new_key(folder, role)
  local private =
    process.output_of { "openssl", "genpkey", "-algorithm", "ed25519", "-outform", "DER" }
  local file = folder:write("key-" .. base64url(private:sub(-8)), private)
  local public = process.output_of { "openssl", "pkey", "-in", file, "-pubout", "-outform", "DER" }
  return {
    file = file,
    public = nkey(string.char(role << 3) .. public:sub(-32)),
    seed = nkey(string.pack(">I2", SEED << 11 | role << 6) .. private:sub(-32)),
  }
end

local function sign(folder, key, text)
  return base64url(process.output_of {
    "openssl", "pkeyutl", "-sign", "-rawin", "-inkey", key.file,
    "-in", folder:write("signed", text),
  })
end

local function issue(folder, issuer, subject, claims)
  claims.version = 2
  local head = { typ = "JWT", alg = "ed25519-nkey" }
  local body = { iat = os.time(), iss = issuer.public, sub = subject.public, nats = claims }
  local text = base64url(json.encode(head)) .. "." .. base64url(json.encode(body))
  return text .. "." .. sign(folder, issuer, text)
end

local CREDENTIALS = [[
-----BEGIN NATS USER JWT-----
%s
------END NATS USER JWT------

-----BEGIN USER NKEY SEED-----
%s
------END USER NKEY SEED------
]]

-- Returns the server's configuration, the path of a credentials file, the seed in it, and a bearer
-- JWT, which needs no signature. `add_user` takes optional lists `pub` and `sub` of the only
-- subjects allowed, and returns creds, account, user, id and sign(text).
-- `jwt_for(public)` is a JWT for a key that was made elsewhere.
return function(folder, jetstream)
  local operator, account = new_key(folder, OPERATOR), new_key(folder, ACCOUNT)
  local user = new_key(folder, USER)
  local function user_jwt(bearer)
    return issue(folder, account, user,
      { type = "user", subs = -1, data = -1, payload = -1, bearer_token = bearer })
  end
  local function add_user(allowed)
    local key = new_key(folder, USER)
    local jwt = issue(folder, account, key, {
      type = "user", subs = -1, data = -1, payload = -1,
      pub = allowed and { allow = allowed.pub }, sub = allowed and { allow = allowed.sub },
    })
    return {
      creds = folder:write(key.public .. ".creds", CREDENTIALS:format(jwt, key.seed)),
      account = account.public, user = key.public, id = account.public .. "." .. key.public,
      sign = function(text) return sign(folder, key, text) end,
    }
  end
  local limits = {
    subs = -1, data = -1, payload = -1, conn = -1, wildcards = true,
    disk_storage = jetstream and -1, streams = -1, consumer = -1,
  }
  -- JetStream does not start without a system account.
  local system = jetstream and new_key(folder, ACCOUNT)
  local system_entry = not system and ""
    or ("%s: %q\n"):format(system.public, issue(folder, operator, system, { type = "account" }))
  return {
    configuration = ("operator: %q\nresolver: MEMORY\nresolver_preload: { %s: %q\n%s }"):format(
      issue(folder, operator, operator,
        { type = "operator", system_account = system and system.public }),
      account.public,
      issue(folder, operator, account, { type = "account", limits = limits }),
      system_entry),
    jwt_for = function(public)
      return issue(folder, account, { public = public },
        { type = "user", subs = -1, data = -1, payload = -1 })
    end,
    creds = folder:write("user.creds", CREDENTIALS:format(user_jwt(false), user.seed)),
    seed = user.seed,
    add_user = add_user,
    bearer = user_jwt(true),
  }
end
