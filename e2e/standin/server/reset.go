package server

func (s *server) resetFlag() string { return s.data.Server("db/reset-flag") }
