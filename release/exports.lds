/* Only the C API, so that Fusor lives beside any other LLVM or protobuf. */
{
  global: fusor_*;
  local: *;
};
