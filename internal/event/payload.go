package event

import pool "github.com/libp2p/go-buffer-pool"

// SetPayload copies payload into a reused buffer. Large events would otherwise spend most of the relay's
// time on fresh memory.
func (c *Content) SetPayload(payload []byte) {
	c.Payload = pool.Get(len(payload))
	copy(c.Payload, payload)
}

// Recycle gives up the payload, which nothing may use afterwards. Calling it is optional.
func (c *Content) Recycle() {
	pool.Put(c.Payload)
	c.Payload = nil
}
