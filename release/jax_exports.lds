{
  global: Fusor*; GetPjrtApi;
  local: *;
};
