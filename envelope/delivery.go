package envelope

// Delivery is what a Builder asks, beyond its Sink, of whoever delivers its records.
type Delivery interface {
	// Attempt is the Sink for a record that has a smaller form. If the record is
	// too large, nothing of it is sent, and fits is false.
	Attempt(record *Record) (fits bool, err error)
}

// SetDelivery tells the Builder whom to ask. Without one, every record is taken to fit.
func (b *Builder) SetDelivery(delivery Delivery) { b.delivery = delivery }
