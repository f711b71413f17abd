package testenv

import "net/url"

// mustParse is for URLs that this package made.
func mustParse(raw string) *url.URL {
	u, err := url.Parse(raw)
	if err != nil {
		panic(err)
	}
	return u
}

// Addr returns the host:port of a server's URL.
func Addr(rawURL string) string { return mustParse(rawURL).Host }

// WithAddr returns the URL with another host:port, or with several, comma-separated, for PostgreSQL.
func WithAddr(rawURL, addr string) string {
	u := mustParse(rawURL)
	u.Host = addr
	return u.String()
}

// WithUser returns the URL with other credentials.
func WithUser(rawURL, user, password string) string {
	u := mustParse(rawURL)
	u.User = url.UserPassword(user, password)
	return u.String()
}

// WithParam returns the URL with a query parameter set, or removed if value is empty.
func WithParam(rawURL, name, value string) string {
	u := mustParse(rawURL)
	query := u.Query()
	query.Del(name)
	if value != "" {
		query.Set(name, value)
	}
	u.RawQuery = query.Encode()
	return u.String()
}

func withPath(rawURL, name string) string {
	u := mustParse(rawURL)
	u.Path = "/" + name
	return u.String()
}
