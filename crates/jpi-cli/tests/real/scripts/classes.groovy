// Makes classes as it runs, each in a loader of its own.
class Coin { int value }
println((1..10).sum { value -> new GroovyShell().evaluate("{ coin -> coin.value * $value }")(new Coin(value: value)) })
