//go:build linux

package mqtt

import "github.com/devsdk/devsdk/points"

// entity is a config, with Home Assistant's keys.
type entity struct {
	Name     string `json:"name"`
	UniqueID string `json:"unique_id"`
	Device   struct {
		Name        string   `json:"name"`
		Identifiers []string `json:"identifiers"`
	} `json:"device"`
	Origin struct {
		Name string `json:"name"`
	} `json:"origin"`

	Availability     []availability `json:"availability"`
	AvailabilityMode string         `json:"availability_mode"`

	StateTopic      string `json:"state_topic,omitempty"`
	ValueTemplate   string `json:"value_template,omitempty"`
	CommandTopic    string `json:"command_topic,omitempty"`
	CommandTemplate string `json:"command_template,omitempty"`

	Unit        string `json:"unit_of_measurement,omitempty"`
	DeviceClass string `json:"device_class,omitempty"`
	StateClass  string `json:"state_class,omitempty"`

	PayloadOn  string   `json:"payload_on,omitempty"`
	PayloadOff string   `json:"payload_off,omitempty"`
	Options    []string `json:"options,omitempty"`
	*numberBox
}

type availability struct {
	Topic         string `json:"topic"`
	ValueTemplate string `json:"value_template,omitempty"`
}

// A missing key renders as None, which Home Assistant shows as unknown. A label or a text
// that reads "None" would be shown so too, and therefore gets its value added.
const (
	valueTemplate   = "{{ value_json.get('value') }}"
	qualityTemplate = "{{ 'online' if value_json.quality == 'good' else 'offline' }}"
	textTemplate    = "{% set text = value_json.get('label', value_json.get('value')) %}" +
		"{{ text ~ ' (' ~ value_json.value ~ ')' if text is string and text | trim | lower == 'none' else text }}"
)

// describe sets the keys that go with the kind of entity.
func (c *entity) describe(e exposure, f factors) {
	switch p := e.point; {
	case p.Type == points.Bool:
		c.ValueTemplate = valueTemplate
		c.PayloadOn, c.PayloadOff = "True", "False" // as the template renders them
	case e.component() == selector:
		c.describeSelect(p)
	case e.component() == number:
		c.describeNumber(p, f)
	case isEnumerated(p) || isText(p):
		c.ValueTemplate = textTemplate
	default:
		c.describeQuantity(p)
	}
}

// describeQuantity gives only pairs of device class and state class that Home Assistant allows.
func (c *entity) describeQuantity(p *points.Point) {
	c.ValueTemplate = valueTemplate
	c.Unit = spellUnit(p.Unit)
	c.DeviceClass = deviceClasses[c.Unit]
	switch {
	case p.Counter:
		c.StateClass = "total_increasing"
		if c.DeviceClass != "energy" && c.DeviceClass != "duration" {
			c.DeviceClass = volumeClass(p.Name, c.Unit)
		}
	case c.DeviceClass == "energy":
		// An energy may only be a total, and this one may be a balance or a rating.
	default:
		c.StateClass = "measurement"
	}
}
