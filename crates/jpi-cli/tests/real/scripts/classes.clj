;; Makes classes as it runs, and uses them from several threads.
(deftype Coin [value])
(defn mint [value] (Coin. value))
(println (reduce + (pmap #((eval `(fn [] (locking mint (.value ^Coin (mint ~%)))))) (range 40))))
(shutdown-agents)
