"""Objects and regions in the formats that trainers and labelling tools read."""
