name: opinion
description: Opinions between -1 and 1 drift towards their mean by compromise, and diffuse by self-thinking (Toscani's model).

# No flux passes the ends of the range of w, as always where a bounded velocity diffuses.
domain:
  time: {t: [0, 2]}
  velocity: {w: [-1, 1]}

parameters:
  lambda: 0.2

definitions:
  m: integral(w*f)
  variance: integral((w - m)^2*f)
  camps: (1 - w^2)^2*(exp(-20*(w - 0.5)^2) + 0.5*exp(-20*(w + 0.5)^2))

equation: dt(f) = lambda/2*dw(dw((1 - w^2)*f)) + dw((w - m)*f)

initial:
  f: camps/integral(camps)

outputs: [f, m, variance]
