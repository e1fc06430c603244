"""Setting a machine up (`init`) and finding what is wrong with it (`doctor`). Each is a table of functions."""
