-- A new self-signed certificate: the paths `file`, which is also its own authority, and `key`.
local new_folder = require "spec.support.folder"
local process = require "spec.support.process"

-- `names` is a subjectAltName; by default, this machine.
return function(names)
  local folder = new_folder()
  local certificate = { file = folder:path "certificate.pem", key = folder:path "key.pem" }
  process.output_of {
    "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
    "-days", "2", "-subj", "/CN=Caucus specs",
    "-addext", "subjectAltName=" .. (names or "IP:127.0.0.1,DNS:localhost"),
    "-keyout", certificate.key, "-out", certificate.file,
  }
  return certificate
end
