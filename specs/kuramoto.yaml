name: kuramoto
description: Noisy oscillators with a spread of natural frequencies fall into step (the Kuramoto-Sakaguchi equation).

domain:
  time: {t: [0, 4]}
  velocity: {theta: [0, 2*pi]}
  internal: {omega: real}

parameters:
  K: 2
  D: 0.25
  spread: 0.3

definitions:
  g: exp(-omega^2/(2*spread^2))/sqrt(2*pi*spread^2)
  drift: omega + K*integral(sin(theta' - theta)*f')
  r: sqrt(integral(cos(theta)*f)^2 + integral(sin(theta)*f)^2)

equation: dt(f) + dtheta(drift*f) = D*dtheta(dtheta(f))

initial:
  f: g*(1 + 0.4*cos(theta))/(2*pi)

boundary:
  theta: periodic

outputs: [r]
