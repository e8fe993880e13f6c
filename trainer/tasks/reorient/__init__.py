"""A hand that faces down turns a cuboid to a goal orientation by touch alone, at a speed that can be set."""
